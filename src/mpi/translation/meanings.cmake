# What the parameters of MPI's functions mean. An ABI's rules.hpp gives each meaning its values.
# A number or an address that is not listed is the same in every ABI.

parley_by_hand(".*_(c2f|f2c|toint|fromint)" "Status_.*(2f|2c|2f08)" Abi_get_version Pcontrol)
parley_by_hand(".*_create_keyval" Keyval_create ".*_[gs]et_attr" "Attr_(get|put)")
parley_by_hand(".*_create_errhandler" "Op_create(_c)?" Grequest_start "Register_datarep(_c)?")
parley_by_hand("Type_get_contents(_c)?" Type_create_struct)

# Arrays of handles.
parley_argument(MPI_Request* requests inout_array<abi::request> LENGTH incount IN .*some)
parley_argument(MPI_Request* requests inout_array<abi::request> LENGTH count)
parley_argument("const MPI_Request*" requests in_array<abi::request> LENGTH incount IN .*some)
parley_argument("const MPI_Request*" requests in_array<abi::request> LENGTH count)
parley_argument("const MPI_Datatype*" sendtypes in_array<abi::datatype>
                LENGTH "peers_of(comm).destinations" IN "(N|In)eighbor")
parley_argument("const MPI_Datatype*" recvtypes in_array<abi::datatype>
                LENGTH "peers_of(comm).sources" IN "(N|In)eighbor")
parley_argument("const MPI_Datatype*" sendtypes in_array<abi::datatype>
                LENGTH "abi::buffer::inward(sendbuf) == MPI_IN_PLACE ? 0 : peers_of(comm).all")
parley_argument("const MPI_Datatype*" recvtypes in_array<abi::datatype> LENGTH "peers_of(comm).all")
parley_argument("const MPI_Datatype*" types in_array<abi::datatype> LENGTH count)
parley_argument(MPI_Datatype* datatypes out_array<abi::datatype> LENGTH 0 IN T_event)
parley_argument("const MPI_Info*" infos in_array<abi::info>
                LENGTH "peers_of(comm).own_rank == root ? count : 0")

# Single handles.
parley_argument(MPI_Request* request inout<abi::request> IN "(Wait|Test|Start|Cancel)$")
parley_argument(MPI_Message* message inout<abi::message> IN "Mrecv|Imrecv")
foreach(kind IN ITEMS Comm Datatype Errhandler File Group Info Message Op Request Session Win)
  string(TOLOWER abi::${kind} meaning)
  parley_argument(MPI_${kind} * in<${meaning}>)
  parley_argument(MPI_${kind}* * inout<${meaning}> IN ".*_(free|commit|close|disconnect|finalize)$")
  parley_argument(MPI_${kind}* * out<${meaning}>)
endforeach()

parley_argument("const MPI_Status*" * in_status_with_error IN Status_get_error)
parley_argument("const MPI_Status*" * in_status)
parley_argument(MPI_Status* status inout_status IN Status_set)
parley_argument(MPI_Status* status out_status)
parley_argument(MPI_Status* statuses out_statuses LENGTH incount IN .*some)
parley_argument(MPI_Status* statuses out_statuses LENGTH count)

parley_argument("const void*" "buf;sendbuf;inbuf" in<abi::buffer>)
parley_argument(void* "buf;recvbuf;inoutbuf;buffer" in_buffer)
parley_argument(void* buffer_addr out_buffer)

parley_argument(int "rank;dest;source;root;target_rank" in<abi::rank>)
parley_argument(int* "source;rank_source;rank_dest" out<abi::rank>)
parley_argument("const int*" ranks1 in_array<abi::rank> LENGTH n)
parley_argument(int* ranks2 out_array<abi::rank> LENGTH n)
parley_argument("const int*" sources in_array<abi::rank> LENGTH indegree IN .*adjacent)
parley_argument("const int*" destinations in_array<abi::rank> LENGTH outdegree IN .*adjacent)
parley_argument(int* sources out_array<abi::rank> LENGTH maxindegree)
parley_argument(int* destinations out_array<abi::rank> LENGTH maxoutdegree)
parley_argument(int "tag;sendtag;recvtag" in<abi::tag>)
parley_argument(int* tag out<abi::tag>)

# The code of MPI_Abort is an exit status.
parley_argument(int errorcode in<as_it_is> IN Abort)
parley_argument(int "error;errorcode;errorclass" in<abi::error_code>)
parley_argument(int* "error;errorcode;errorclass" out<abi::error_code>)

parley_argument(int keyval in<abi::key>)
parley_argument(int* keyval inout<abi::key>)
parley_argument(int required in<abi::thread_level>)
parley_argument(int* provided out<abi::thread_level>)
parley_argument(int* result out<abi::comparison>)
parley_argument(int* status out<abi::topology>)
parley_argument(int split_type in<abi::split_type>)

parley_argument(int order in<abi::order>)
parley_argument(int typeclass in<abi::type_class>)
parley_argument(int* combiner out<abi::combiner>)
parley_argument("const int*" distribs in_array<abi::distribution> LENGTH ndims)
parley_argument("const int*" dargs in_array<abi::block_length> LENGTH ndims)

parley_argument(int assertion in<abi::assertion>)
parley_argument(int lock_type in<abi::lock_type>)
parley_argument(int amode in<abi::access_mode>)
parley_argument(int* amode out<abi::access_mode>)
parley_argument(int whence in<abi::seek_origin>)
parley_argument(MPI_Offset disp in<abi::view_displacement>)

# The tools interface has no events, so their constants and callbacks never matter.
parley_argument(int* verbosity out<abi::verbosity>)
parley_argument(int* bind out<abi::binding>)
parley_argument(int* scope out<abi::scope>)
parley_argument(int var_class in<abi::variable_class>)
parley_argument(int* var_class out<abi::variable_class>)
