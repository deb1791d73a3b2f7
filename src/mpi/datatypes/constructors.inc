// The constructors of derived datatypes.

int COUNTED(MPI_Type_contiguous)(count_type count, MPI_Datatype oldtype, MPI_Datatype* newtype) {
  return guarded(__func__, [&] {
    construct(newtype, strided(oldtype, 1, not_negative(count, "count"), 0),
              recipe_writer<count_type>(MPI_COMBINER_CONTIGUOUS).counts({{&count, 1}}).take(),
              oldtype);
  });
}

int COUNTED(MPI_Type_vector)(count_type count, count_type blocklength, count_type stride,
                             MPI_Datatype oldtype, MPI_Datatype* newtype) {
  return guarded(__func__, [&] {
    const MPI_Aint bytes = product_of(stride, old_layout(oldtype)->extent());
    layout shape = strided(oldtype, count, blocklength, bytes);
    shape.unit = old_layout(oldtype);
    construct(newtype, std::move(shape),
              recipe_writer<count_type>(MPI_COMBINER_VECTOR)
                  .counts({std::array{count, blocklength, stride}})
                  .take(),
              oldtype);
  });
}

int COUNTED(MPI_Type_create_hvector)(count_type count, count_type blocklength, MPI_Aint stride,
                                     MPI_Datatype oldtype, MPI_Datatype* newtype) {
  return guarded(__func__, [&] {
    construct(newtype, strided(oldtype, count, blocklength, stride),
              recipe_writer<count_type>(MPI_COMBINER_HVECTOR)
                  .counts({std::array{count, blocklength}})
                  .addresses({&stride, 1})
                  .take(),
              oldtype);
  });
}

int COUNTED(MPI_Type_indexed)(count_type count, const count_type* blocklengths,
                              const count_type* displacements, MPI_Datatype oldtype,
                              MPI_Datatype* newtype) {
  return guarded(__func__, [&] {
    const auto lengths = array_at(blocklengths, count, "blocklengths");
    const auto places = array_at(displacements, count, "displacements");
    construct(newtype, indexed(oldtype, lengths, places, counted_in::elements),
              recipe_writer<count_type>(MPI_COMBINER_INDEXED)
                  .counts({{&count, 1}, lengths, places})
                  .take(),
              oldtype);
  });
}

int COUNTED(MPI_Type_create_hindexed)(count_type count, const count_type* blocklengths,
                                      const MPI_Aint* displacements, MPI_Datatype oldtype,
                                      MPI_Datatype* newtype) {
  return guarded(__func__, [&] {
    const auto lengths = array_at(blocklengths, count, "blocklengths");
    const auto places = array_at(displacements, count, "displacements");
    construct(newtype, indexed(oldtype, lengths, places, counted_in::bytes),
              recipe_writer<count_type>(MPI_COMBINER_HINDEXED)
                  .counts({{&count, 1}, lengths})
                  .addresses(places)
                  .take(),
              oldtype);
  });
}

int COUNTED(MPI_Type_create_indexed_block)(count_type count, count_type blocklength,
                                           const count_type* displacements, MPI_Datatype oldtype,
                                           MPI_Datatype* newtype) {
  return guarded(__func__, [&] {
    const auto places = array_at(displacements, count, "displacements");
    construct(newtype,
              indexed(oldtype, numbers<count_type>(&blocklength, 1), places, counted_in::elements),
              recipe_writer<count_type>(MPI_COMBINER_INDEXED_BLOCK)
                  .counts({std::array{count, blocklength}, places})
                  .take(),
              oldtype);
  });
}

int COUNTED(MPI_Type_create_hindexed_block)(count_type count, count_type blocklength,
                                            const MPI_Aint* displacements, MPI_Datatype oldtype,
                                            MPI_Datatype* newtype) {
  return guarded(__func__, [&] {
    const auto places = array_at(displacements, count, "displacements");
    construct(newtype,
              indexed(oldtype, numbers<count_type>(&blocklength, 1), places, counted_in::bytes),
              recipe_writer<count_type>(MPI_COMBINER_HINDEXED_BLOCK)
                  .counts({std::array{count, blocklength}})
                  .addresses(places)
                  .take(),
              oldtype);
  });
}

int COUNTED(MPI_Type_create_struct)(count_type count, const count_type* blocklengths,
                                    const MPI_Aint* displacements, const MPI_Datatype* types,
                                    MPI_Datatype* newtype) {
  return guarded(__func__, [&] {
    const auto lengths = array_at(blocklengths, count, "blocklengths");
    const auto places = array_at(displacements, count, "displacements");
    recipe made_by = recipe_writer<count_type>(MPI_COMBINER_STRUCT)
                         .counts({{&count, 1}, lengths})
                         .addresses(places)
                         .take();
    std::vector<layout::block> blocks;
    for (MPI_Datatype each : array_at(types, count, "types")) {
      made_by.types.push_back(hold_on(each, "one of types"));
      blocks.push_back({type_of(each).shape, places[blocks.size()],
                        not_negative(lengths[blocks.size()], "a block length", MPI_ERR_ARG)});
    }
    MPI_Datatype& result = at(newtype, "newtype");
    result = make_datatype(compose(std::move(blocks), true), std::move(made_by));
  });
}

int COUNTED(MPI_Type_create_subarray)(int ndims, const count_type* sizes,
                                      const count_type* subsizes, const count_type* starts,
                                      int order, MPI_Datatype oldtype, MPI_Datatype* newtype) {
  return guarded(__func__, [&] {
    const auto whole = array_at(sizes, not_negative(ndims, "ndims", MPI_ERR_DIMS), "sizes");
    const auto part = array_at(subsizes, ndims, "subsizes");
    const auto from = array_at(starts, ndims, "starts");
    const auto select = [&](std::size_t axis, const shared_layout& inner) {
      if (part[axis] < 0 || from[axis] < 0 || from[axis] > whole[axis] - part[axis]) {
        refuse(MPI_ERR_ARG, "in dimension {}, {} elements from {} on do not lie within {}", axis,
               part[axis], from[axis], whole[axis]);
      }
      return std::vector<layout::block>{{inner, from[axis] * inner->extent(), part[axis]}};
    };
    construct(newtype, array_of(oldtype, whole, order, select),
              recipe_writer<count_type>(MPI_COMBINER_SUBARRAY)
                  .integers({{&ndims, 1}})
                  .counts({whole, part, from})
                  .integers({{&order, 1}})
                  .take(),
              oldtype);
  });
}

int COUNTED(MPI_Type_create_darray)(int size, int rank, int ndims, const count_type* gsizes,
                                    const int* distribs, const int* dargs, const int* psizes,
                                    int order, MPI_Datatype oldtype, MPI_Datatype* newtype) {
  return guarded(__func__, [&] {
    const auto whole = array_at(gsizes, not_negative(ndims, "ndims", MPI_ERR_DIMS), "gsizes");
    const auto how = array_at(distribs, ndims, "distribs");
    const auto arguments = array_at(dargs, ndims, "dargs");
    const auto grid = array_at(psizes, ndims, "psizes");
    if (rank < 0 || rank >= size) refuse(MPI_ERR_RANK, "rank is {}, and size is {}", rank, size);
    std::vector<int> places(grid.size());
    MPI_Count processes = 1;
    for (std::size_t axis = grid.size(); axis-- > 0;) {
      if (grid[axis] <= 0) refuse(MPI_ERR_ARG, "psizes[{}] is {}", axis, grid[axis]);
      places[axis] = static_cast<int>(rank / processes % grid[axis]);
      processes = product_of(processes, grid[axis]);
    }
    if (processes != size)
      refuse(MPI_ERR_ARG, "psizes make {} processes, and size is {}", processes, size);
    const auto select = [&](std::size_t axis, const shared_layout& inner) {
      return dealt(inner, whole[axis], how[axis], arguments[axis], grid[axis], places[axis]);
    };
    construct(newtype, array_of(oldtype, whole, order, select),
              recipe_writer<count_type>(MPI_COMBINER_DARRAY)
                  .integers({std::array{size, rank, ndims}})
                  .counts({whole})
                  .integers({how, arguments, grid, {&order, 1}})
                  .take(),
              oldtype);
  });
}

int COUNTED(MPI_Type_create_resized)(MPI_Datatype oldtype, MPI_Aint lb, MPI_Aint extent,
                                     MPI_Datatype* newtype) {
  return guarded(__func__, [&] {
    construct(
        newtype, resized(*old_layout(oldtype), lb, extent),
        recipe_writer<count_type>(MPI_COMBINER_RESIZED).addresses(std::array{lb, extent}).take(),
        oldtype);
  });
}
