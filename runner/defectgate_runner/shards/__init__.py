"""The parts in which shards hand the outputs of a data set's tiles to the pod that judges."""
