"""`check --hunt`: the proposal is given the calls that a hunt made in the baseline."""

from dataclasses import dataclass, replace

from gpumatrix.probes.model import Reproducer
from gpumatrix.probing.hunting import Wish, huntable
from gpumatrix.results import hunts
from gpumatrix.results.outcome import Outcome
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

    def unexplained(self, baseline: Outcome) -> str:
        """A finding of the proposal's is harmless only once it is seen in the baseline too."""
        seen = {found.id for found in self.before.findings}
        seen |= {result.name for result in baseline.reproduced if result.present}
        new = [found.id for found in self.after.findings if found.id not in seen]
        return f"The proposal's hunt found {new[0]}, and its script settles nothing." if new else ""

    @property
    def doubt(self) -> str:
        """Why the two hunts cannot vouch for the proposal."""
        for name, side in ("baseline", self.before), ("proposal", self.after):
            if why := why_not(side) or ("" if side.calls else "It made no call."):
                return f"The {name}'s hunt showed too little. {why}"
        reached = (
            zip(self.after.draws[plan], ends, strict=True)
            for plan, ends in self.before.draws.items()
        )
        if any(after < before for streams in reached for after, before in streams):
            return "The proposal was too slow to get through the baseline's calls."
        return ""


def hunt_both(trials: Trials, pair: Pair, wish: Wish) -> Hunts | None:
    run, framework = trials.run, pair.baseline.stack.framework
    if framework != pair.proposal.stack.framework or framework not in huntable():
        run.progress.note(f"{pair.proposal.id}: --hunt has no calls that both sides can make.")
        return None
    before = hunt(run, trials.trial(pair.baseline, core_probes(run), pair.baseline_lock), wish)
    if before.draws:
        seconds = _PATIENCE * wish.seconds + 60
        wish = replace(wish, seconds=seconds, survey=before.survey, draws=before.draws)
    ran = trials.trial(pair.proposal, core_probes(run), pair.proposal_lock)
    return Hunts(before, hunt(run, ran, wish))
