"""The suite: `cases` say what to run, `references` what must come out, `worker` runs it."""
