"""The orchestrator's side of probing: it makes jobs, watches workers and judges what comes back."""
