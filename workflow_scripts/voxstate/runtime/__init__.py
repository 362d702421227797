"""What runs around a step: the job runner, fork server, job log and resource estimates."""
