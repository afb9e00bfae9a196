"""Times each command and feature on small and large inputs: python -m bench.commands [PART...]"""
