parley_module(libfabric HEADER rdma/fabric.h LIBRARIES fabric PACKAGE libfabric-dev
              OLDEST "libfabric 1.17"
              CHECK "FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION) >= FI_VERSION(1, 17)")
