"""Regression, forecasting, intervals, clock alignment and registration."""
