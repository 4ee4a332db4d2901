# Installs the C++ package, moves it, and then builds and runs the example against it as a user would.

function(run)
  execute_process(COMMAND ${ARGN} OUTPUT_VARIABLE output ERROR_VARIABLE output RESULT_VARIABLE failed)
  if(failed)
    message(FATAL_ERROR "${ARGN} failed:\n${output}")
  endif()
  set(output "${output}" PARENT_SCOPE)
endfunction()

function(expect pattern)
  if(NOT output MATCHES "${pattern}")
    message(FATAL_ERROR "expected '${pattern}' in:\n${output}")
  endif()
endfunction()

file(REMOVE_RECURSE ${scratch})
run(${CMAKE_COMMAND} --install ${build} --prefix ${scratch}/first)
file(RENAME ${scratch}/first ${scratch}/prefix)

run(${CMAKE_COMMAND} -S ${example} -B ${scratch}/build -G ${generator}
  -DCMAKE_PREFIX_PATH=${scratch}/prefix -DCMAKE_CXX_COMPILER=${compiler})
run(${CMAKE_COMMAND} --build ${scratch}/build)
set(ENV{CUDAPY_CACHE} 0)
run(${scratch}/build/heat ${example}/heat.py)
# Five steps give the tenth row of Pascal's triangle.
expect("peak 252, total 1024")

run(${scratch}/prefix/bin/cudapy-dump ${example}/heat.py)
expect("\\.entry")
file(REMOVE_RECURSE ${scratch})
