library_sources = files(
  'launcher.cpp',
  'launcher_cr.cpp',
  'launcher_daemon.cpp',
  'launcher_head.cpp',
  'launcher_tool.cpp',
  'node.cpp',
  'node_cr.cpp',
  'node_registry.cpp',
)
foreach layer : ['core', 'io', 'oob', 'registry', 'iof', 'launch', 'launch/hosts', 'launch/rendezvous']
  subdir(layer)
endforeach
subdir('cr')
subdir('cr/image')
subdir('cr/store')

public_headers = include_directories('../include')
threads_dep = dependency('threads').partial_dependency(link_args: true)

# Only headers are needed of these. hwloc is loaded on first use, since each shared library adds to
# the start-up time of every rank.
header_deps = [
  json_dep.partial_dependency(compile_args: true, includes: true),
  xxhash_dep.partial_dependency(compile_args: true, includes: true),
]
library_args = lean_compile_args
if hwloc_dep.found()
  header_deps += hwloc_dep.partial_dependency(compile_args: true, includes: true)
  library_args += '-DSIDEBAND_HWLOC_LIBRARY="libhwloc.so.15"'
endif

# Built apart, or sideband.pc would have every program require and link them.
header_users = static_library(
  'header_users',
  'io/linux_topology.cpp',
  'iof/renderer_json.cpp',
  include_directories: public_headers,
  cpp_args: library_args,
  dependencies: [fmt_dep, sodium_dep, header_deps],
)

# Not as one file, or a rank that only needs checksums would carry JSON.
store_header_users = static_library(
  'store_header_users',
  store_header_user_sources,
  include_directories: public_headers,
  cpp_args: library_args,
  dependencies: [fmt_dep, header_deps],
  override_options: ['unity=off'],
)

sideband_library = library(
  'sideband',
  library_sources,
  objects: [
    header_users.extract_all_objects(recursive: false),
    store_header_users.extract_all_objects(recursive: false),
  ],
  include_directories: public_headers,
  cpp_args: lean_compile_args,
  dependencies: [fmt_dep, liburing_dep, sodium_dep, threads_dep],
  version: meson.project_version(),
  install: true,
)

sideband_dep = declare_dependency(
  link_with: sideband_library,
  include_directories: public_headers,
  dependencies: fmt_dep,
)
meson.override_dependency('sideband', sideband_dep)

import('pkgconfig').generate(
  sideband_library,
  description: 'The control plane of a parallel program',
  libraries: fmt_dep,
  subdirs: '.',
)
