"""A report in the formats that CI services read: SARIF, GitHub's annotations and GitLab's Code Quality."""
