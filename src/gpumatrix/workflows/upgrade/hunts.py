"""`check --hunt`: the proposal is given the calls that a hunt made in the baseline."""

from dataclasses import dataclass, replace

from gpumatrix.probes.model import Reproducer
from gpumatrix.probing.hunting import Wish, huntable
from gpumatrix.results import hunts
from gpumatrix.workflows.hunt.cells import Hunted, core_probes, hunt
from gpumatrix.workflows.hunt.report import why_not
from gpumatrix.workflows.upgrade.proposal import Pair
from gpumatrix.workflows.upgrade.trials import Trials

_PATIENCE = 4  # Times the baseline's seconds, for a proposal that is slower or that fails more.


@dataclass(frozen=True)
class Hunts:
    before: Hunted
    after: Hunted

    @property
    def differing(self) -> list[Reproducer]:
        """What only one side found. Their scripts, run on both sides, say whether it is so."""
        before, after = (
            {f.id: hunts.reproducer(side.record, f) for f in side.findings if side.record}
            for side in (self.before, self.after)
        )
        return [(before | after)[name] for name in sorted(before.keys() ^ after.keys())]

    @property
    def doubt(self) -> str:
        """Why the two hunts cannot vouch for the proposal."""
        for name, side in ("baseline", self.before), ("proposal", self.after):
            if why := why_not(side) or ("" if side.calls else "It made no call."):
                return f"The {name}'s hunt showed too little. {why}"
        if any(_turns(self.after).get(name, 0) < n for name, n in _turns(self.before).items()):
            return "The proposal was too slow to get through the baseline's calls."
        return ""


def _turns(hunted: Hunted) -> dict[str, int]:
    streams = hunted.record.tally.streams if hunted.record else {}
    return {name: count.turns for name, count in streams.items()}


def hunt_both(trials: Trials, pair: Pair, wish: Wish) -> Hunts | None:
    run, framework = trials.run, pair.baseline.stack.framework
    if framework != pair.proposal.stack.framework or framework not in huntable():
        run.progress.note(f"{pair.proposal.id}: --hunt has no calls that both sides can make.")
        return None
    before = hunt(run, trials.trial(pair.baseline, core_probes(run), pair.baseline_lock), wish)
    if before.calls:
        seconds = _PATIENCE * wish.seconds + 60
        wish = replace(wish, seconds=seconds, survey=before.survey, turns=_turns(before))
    ran = trials.trial(pair.proposal, core_probes(run), pair.proposal_lock)
    return Hunts(before, hunt(run, ran, wish))
