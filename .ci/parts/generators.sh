# The generated operations on many drawn views and every pair of types, on the checker and on PoCL.
debian python3-venv
use_python generators python3 cpu,test
GPURT_TEST_FULL=1 pytest -q -n "$jobs" tests/kernels/generators ${only:+-k "$only"}
