# find_package(pyacl) defines pyacl::<library> for each library, and pyacl::pyacl for the whole API.
if(TARGET pyacl::pyacl)
  return()
endif()

get_filename_component(_pyacl_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
add_library(pyacl::pyacl INTERFACE IMPORTED)
foreach(_pyacl_name ascendcl nnopbase opapi cust_opapi acl_op_compiler hccl)
  add_library(pyacl::${_pyacl_name} SHARED IMPORTED)
  set_target_properties(pyacl::${_pyacl_name} PROPERTIES
    IMPORTED_LOCATION "${_pyacl_prefix}/lib64/lib${_pyacl_name}.so"
    IMPORTED_SONAME "lib${_pyacl_name}.so"
    INTERFACE_INCLUDE_DIRECTORIES "${_pyacl_prefix}/include")
  set_property(TARGET pyacl::pyacl APPEND PROPERTY INTERFACE_LINK_LIBRARIES pyacl::${_pyacl_name})
endforeach()
unset(_pyacl_name)
unset(_pyacl_prefix)
