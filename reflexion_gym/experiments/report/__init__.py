"""What a run shows: the printout, the HTML report and the exports."""
