"""The review widget: `controller` does the work, and `widget` ties it to the page in review.js."""
