# Each is built apart, or a unity build would put it in objects that every rank links.
simulated_backend = static_library(
  'simulated_backend',
  'backend.cpp',
  'network.cpp',
  include_directories: public_headers,
  cpp_args: lean_compile_args,
  dependencies: fmt_dep,
  override_options: as_one_object,
)

# Whole hosts and their processes, for the tests and the benchmarks alone.
simulated_world = static_library(
  'simulated_world',
  'disk.cpp',
  'host.cpp',
  'process.cpp',
  'storage.cpp',
  'timeline.cpp',
  'world.cpp',
  include_directories: public_headers,
  dependencies: fmt_dep,
  build_by_default: false,
)
