"""The review widget: `desk` does the work, `widget` ties it to the page in review.js."""
