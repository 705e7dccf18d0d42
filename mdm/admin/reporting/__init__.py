"""The figures of the dashboard, the reports and the alerts. No page counts the index: `keeper` does, beside them."""
