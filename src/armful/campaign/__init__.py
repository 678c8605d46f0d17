"""A live campaign, kept in one SQLite file."""

from armful.campaign.campaign import Campaign
from armful.campaign.status import Status
from armful.campaign.telling import Receipt

__all__ = ["Campaign", "Receipt", "Status"]
