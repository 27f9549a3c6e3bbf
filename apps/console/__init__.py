"""The admin's pages that span apps."""
