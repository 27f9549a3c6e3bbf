"""Simulated PowerStats and WeatherStats, and the demo that is made of them."""
