"""The pages for admins and auditors."""
