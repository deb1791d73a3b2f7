parley_module(verbs HEADER infiniband/verbs.h LIBRARIES ibverbs PACKAGE libibverbs-dev
              OLDEST "rdma-core 35" CHECK "sizeof(&ibv_is_fork_initialized) > 0")
