"""A state machine over every operation, against a plain model of the ledger."""

import tempfile
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from armful import Campaign, InputError

some = st.integers(0, 1_000)


class Machine(RuleBasedStateMachine):
    @initialize(goal=st.sampled_from(["find", "earn"]))
    def create(self, goal):
        self.folder, self.goal, self.serial = tempfile.TemporaryDirectory(), goal, 0
        self.path, self.arms, self.retired = Path(self.folder.name) / "c", [f"a{i}" for i in range(9)], set()
        self.campaign = Campaign.create(self.path, {"id": self.arms}, id="id", maximize="y", goal=goal, batch=2)
        self.pulls, self.issued, self.tells = {}, 0, []  # pull -> (id, state, value)

    def teardown(self):
        if hasattr(self, "folder"):
            self.folder.cleanup()

    def fresh(self):
        self.serial += 1
        return self.serial + 0.123

    def having(self, *states):
        return [pull for pull, (_, state, _) in self.pulls.items() if state in states]

    def choose(self, at, *states):
        pulls = self.having(*states)
        return pulls[at % len(pulls)]

    def put(self, pull, state, value=None):
        self.pulls[pull] = (self.pulls[pull][0], state, value)

    @rule(today=st.none() | st.sets(st.integers(0, 8), min_size=1))
    def ask(self, today):
        today = today and [self.arms[at] for at in today]
        free = set(today or self.arms) - self.retired
        if self.goal == "find":
            free -= {self.pulls[pull][0] for pull in self.having("pending", "done")}
        batch = self.campaign.ask(more=True, available=today)
        assert len(set(batch["id"]) & free) == len(batch) == min(len(free), self.campaign.settings.batch)
        for pull, id in batch.select("pull", "id").rows():
            self.issued += 1
            assert pull == self.issued
            self.pulls[pull] = (id, "pending", None)

    @precondition(lambda self: self.having("pending", "cancelled", "failed"))
    @rule(at=some, fails=st.booleans(), twice=st.booleans())
    def tell_by_pull(self, at, fails, twice):
        pull, value = self.choose(at, "pending", "cancelled", "failed"), self.fresh()
        fails &= self.pulls[pull][1] != "failed"
        sheet = {"pull": [pull], "y": ["failed" if fails else value]}
        self.campaign.tell(sheet, dry_run=True)
        for _ in range(1 + twice):
            self.campaign.tell(sheet)
        self.tells.append((pull, self.pulls[pull]))
        self.put(pull, *(("failed",) if fails else ("done", value)))

    @rule(at=some, twice=st.booleans())
    def tell_by_id(self, at, twice):
        id, value = self.arms[at % len(self.arms)], self.fresh()
        waiting = self.having("pending") + (self.having("cancelled") if id in self.retired else [])
        pull = next((pull for pull in waiting if self.pulls[pull][0] == id), self.issued + 1)
        self.campaign.tell({"id": [id], "y": [value]})
        self.tells.append((pull, self.pulls.get(pull)))
        self.issued, self.pulls[pull] = max(self.issued, pull), (id, "done", value)
        if twice:
            assert self.campaign.tell({"id": [id], "y": [value]}).stored == 0

    @precondition(lambda self: self.having("done"))
    @rule(at=some)
    def conflict_then_amend(self, at):
        pull, value = self.choose(at, "done"), self.fresh()
        with pytest.raises(InputError, match="amend"):
            self.campaign.tell({"pull": [pull], "y": [value]})
        self.campaign.amend({"pull": [pull], "y": [value]})
        self.put(pull, "done", value)

    @rule()
    def bad_sheet(self):
        with pytest.raises(InputError, match="nobody"):
            self.campaign.tell({"id": ["a0", "nobody"], "y": [1.0, 2.0]})

    @precondition(lambda self: self.having("done", "failed"))
    @rule(at=some)
    def withdraw(self, at):
        self.campaign.withdraw(pull := self.choose(at, "done", "failed"))
        self.put(pull, "withdrawn")

    @precondition(lambda self: self.having("pending"))
    @rule(at=some)
    def cancel(self, at):
        self.campaign.cancel(pull := self.choose(at, "pending"))
        self.put(pull, "cancelled")

    @precondition(lambda self: self.tells)
    @rule()
    def undo(self):
        self.campaign.undo()
        pull, before = self.tells.pop()
        self.pulls[pull] = before
        if before is None:
            del self.pulls[pull]

    @rule()
    def add(self):
        self.arms.append(f"a{len(self.arms)}")
        assert self.campaign.add_arms({"id": self.arms[::-1]}) == 1

    @rule(at=st.integers(0, 4))
    def retire_or_restore(self, at):
        id = self.arms[at]
        (self.campaign.restore if id in self.retired else self.campaign.retire)(id)
        self.retired ^= {id}
        for pull in self.having("pending"):
            if self.pulls[pull][0] == id and id in self.retired:
                self.put(pull, "cancelled")

    @rule(batch=st.integers(1, 4), policy=st.sampled_from([None, "random"]))
    def configure(self, batch, policy):
        self.campaign.configure(batch=batch, policy=policy)

    @rule(rebuilt=st.booleans())
    def reopen(self, rebuilt):
        if rebuilt:
            self.campaign.export(out := self.path.with_name("out"))
            self.path.unlink()
            Campaign.rebuild(self.path, out)
        self.campaign = Campaign.open(self.path)

    @invariant()
    def agrees(self):
        assert {pull: tuple(rest) for pull, *rest in self.campaign.pulls().drop("round").rows()} == self.pulls
        state, done = self.campaign.status(), [self.pulls[pull][0] for pull in self.having("done")]
        assert (state.results, state.pending) == (len(done), len(self.having("pending")))
        assert dict(self.campaign.best().select("id", "n").rows()) == {
            id: done.count(id) for id in set(self.arms) - self.retired
        }


TestLedger = Machine.TestCase
TestLedger.settings = settings(max_examples=30, stateful_step_count=35, derandomize=True, deadline=None, database=None)
