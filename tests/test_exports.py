"""An ad server's exports: rows with dates and no pull numbers."""

from datetime import date, timedelta

import numpy as np
import pytest
from helpers import plain

from armful import InputError


def export(days, clicks, spelling="%Y-%m-%d"):
    dates = [(date(2025, 3, 1) + timedelta(day)).strftime(spelling) for day in days]
    return {"id": ["a", "b"] * len(days), "date": np.repeat(dates, 2).tolist(), "y": np.ravel(clicks)}


@pytest.mark.parametrize("window", [1, 2, 7, 70])
@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y"])
def test_overlapping_exports_count_each_day_once(window, spelling):
    clicks, campaign = np.random.default_rng(0).integers(0, 2, (40, 2)), plain("ab")
    for day in range(40):
        days = range(max(day + 1 - window, 0), day + 1)
        campaign.ask()
        campaign.tell(export(days, clicks[days], spelling))
    assert (
        campaign.pulls().select("id", "y").group_by("id").sum().sort("id")["y"].to_list() == clicks.sum(axis=0).tolist()
    )
    assert campaign.status().results == 80


@pytest.mark.parametrize("spelling", ["%d.%m.%Y %H:%M", "%d-%b-%y", "%d/%m/%Y", "%m/%d/%Y", "%B %d, %Y", "%Y%m%d"])
def test_a_respelled_day_is_not_new_even_while_pulls_are_pending(spelling):
    campaign = plain("ab", batch=2)
    campaign.tell(export([3], [41, 66], "%Y-%m-%d 00:00:22"))
    campaign.ask()
    assert campaign.tell(export([3], [41, 66], spelling)).known == 2
    assert campaign.tell(export([4], [41, 66], spelling)).stored == 2


def test_a_restated_day_is_refused_and_can_be_amended_by_its_date():
    campaign = plain("ab")
    campaign.tell(export([0, 1], [41, 66, 30, 50]))
    with pytest.raises(InputError, match="pull 1 of the same date"):
        campaign.tell(export([0], [43, 70]))
    campaign.amend(export([0], [43, 70]))
    assert campaign.pulls()["y"].to_list() == [43, 70, 30, 50]
    assert campaign.tell(export([0], [1, 2]), new=True).stored == 2


def test_a_backfill_ages_by_its_dates():
    campaign = plain("ab", half_life=2, noise_sd=1.0)
    campaign.tell(export(range(30), [[10, 2]] * 20 + [[2, 10]] * 10, "%d/%m/%Y"))
    assert campaign.best()["id"][0] == "b"
