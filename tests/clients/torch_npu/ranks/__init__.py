"""What each rank of a job runs. test_distributed.py starts the jobs."""
