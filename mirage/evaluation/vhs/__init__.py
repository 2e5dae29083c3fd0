"""Visual Haystacks: its experiments, scores and report."""
