"""Grade a whole class into an output folder, which only ever gains. `regrade` is the way in.

A run lists the submissions in its input (`inputs`), merges them with those on record (`merging`,
`store`, `copies`), grades what has no result (`results`, `pool`), and writes each student's grade
(`roster`, `grades`) to the tables and pages. See docs/class.md.
"""
