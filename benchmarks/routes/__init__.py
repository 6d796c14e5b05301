"""The API and the dashboard

Median milliseconds over HTTP on loopback, from a real service, and in headless Chromium with no
GPU. The stores are constructed: one day is made up and stored in the ordinary way, and the others
are shifted copies, which keep single positions only round the periods' edges. Periods start and end
at 09:07, off the quarter hours whose totals are kept.
"""

SECTIONS = ("requests", "month")
