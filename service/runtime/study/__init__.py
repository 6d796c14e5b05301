"""`workface study`: a folder of recordings, analysed once and then reviewed in the dashboard.

Capture's output is stored in chunks. The figures are always made by replaying those, so a change
of model, zones or goals needs no second run of pose.
"""
