"""Keeps the old rows of the tables that grow with every packet as Parquet files, within PostgreSQL."""
