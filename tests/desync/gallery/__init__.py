"""Small games that each make one classic mistake, and their fixed twins.

The line to blame ends in `# blamed`. A game that calls `act` does so from tick 3 on.
"""
