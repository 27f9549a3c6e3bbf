"""How the admin writes times: in digits, and to the second."""
