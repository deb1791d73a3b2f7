parley_module(verbs HEADER infiniband/verbs.h LIBRARIES ibverbs PACKAGE libibverbs-dev)
