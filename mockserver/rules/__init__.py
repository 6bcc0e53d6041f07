"""What a test scripts: conditions, values, faults and scenario files."""
