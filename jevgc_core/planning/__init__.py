"""Deciding what the model is shown. Planning is pure: a `Situation` goes in, and a plan comes out.

`admission` shapes new results. `schedule` says when to collect, by pricing the plan that `plan` makes. A plan keeps
the steps that `rules` require, and tells the rest by its `details`, as far as they are worth their room.
"""
