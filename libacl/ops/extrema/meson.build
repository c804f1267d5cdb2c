# Every plan is in the spec.
