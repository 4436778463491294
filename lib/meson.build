library_sources = files(
  'launcher.cpp',
  'launcher_tool.cpp',
  'node.cpp',
  'node_registry.cpp',
)
# What only a launcher needs of checkpoints, or a rank that calls `cr()`, and all that refers to it.
checkpoint_sources = files('launcher_cr.cpp', 'launcher_daemon.cpp', 'launcher_head.cpp', 'node_cr.cpp')
foreach layer : ['core', 'io', 'oob', 'registry', 'iof', 'launch', 'launch/hosts', 'launch/rendezvous']
  subdir(layer)
endforeach
subdir('cr')
subdir('cr/store')
subdir('threads')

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

# For a library whose objects go into another. In a unity build, meson 1.0 looks for one object too
# many if the unity size divides the number of sources.
as_one_object = ['unity_size=1000']

# Built apart, so that no other file can come to depend on those headers.
header_users = static_library(
  'header_users',
  'io/linux_topology.cpp',
  'iof/renderer_json.cpp',
  include_directories: public_headers,
  cpp_args: library_args,
  dependencies: [fmt_dep, sodium_dep, header_deps],
  override_options: as_one_object,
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

# Built apart, or a unity build would put them in objects that every rank links.
checkpoint_library = static_library(
  'checkpoints',
  checkpoint_sources,
  include_directories: public_headers,
  cpp_args: lean_compile_args,
  dependencies: [fmt_dep, liburing_dep, sodium_dep],
  override_options: as_one_object,
)

# The same, and not as one file, since every rank links the background loop.
embedding = static_library(
  'embedding',
  'io/stepped_loop.cpp',
  threads_sources,
  include_directories: public_headers,
  cpp_args: lean_compile_args,
  dependencies: [fmt_dep, sodium_dep],
  override_options: ['unity=off'],
)

subdir('io/simulated')
subdir('pmi')

sideband_library = static_library(
  'sideband',
  library_sources,
  objects: [
    embedding.extract_all_objects(recursive: false),
    header_users.extract_all_objects(recursive: false),
    store_header_users.extract_all_objects(recursive: false),
    checkpoint_library.extract_all_objects(recursive: false),
    wide_checksum.extract_all_objects(recursive: false),
    simulated_backend.extract_all_objects(recursive: false),
    pmi_library.extract_all_objects(recursive: false),
  ],
  include_directories: public_headers,
  cpp_args: lean_compile_args,
  dependencies: [fmt_dep, iconv_dep, liburing_dep, sodium_dep, threads_dep],
  pic: true,
  install: not meson.is_subproject(),
)

# The same objects again. Templates in the headers depend on the layout of every class, so each
# minor version is a new ABI.
prefers_shared = get_option('default_library') == 'shared'
ships_shared = prefers_shared or not meson.is_subproject()
version_parts = meson.project_version().split('.')
abi_version = version_parts[0] + '.' + version_parts[1]
sideband_shared_library = shared_library(
  'sideband',
  link_whole: sideband_library,
  include_directories: public_headers,  # For sideband-uninstalled.pc.
  # Its own functions, virtual tables and type names then need no look-up when a rank starts. It has
  # no mutable globals for a program to get a second copy of.
  link_args: '-Wl,-Bsymbolic',
  version: meson.project_version(),
  soversion: abi_version,
  build_by_default: ships_shared,
  install: ships_shared,
)

sideband_static_dep = declare_dependency(
  link_with: sideband_library,
  include_directories: public_headers,
  dependencies: fmt_dep,
)
sideband_shared_dep = declare_dependency(
  link_with: sideband_shared_library,
  include_directories: public_headers,
  dependencies: fmt_dep,
)
sideband_dep = prefers_shared ? sideband_shared_dep : sideband_static_dep
simulated_world_dep = declare_dependency(
  link_with: simulated_world,
  include_directories: '.',
  dependencies: sideband_dep,
)
meson.override_dependency('sideband', sideband_dep)
meson.override_dependency('sideband-static', sideband_static_dep)
