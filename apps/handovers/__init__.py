"""Every change by which a person loses a device, or a device leaves its place. Each handover is one transaction."""
