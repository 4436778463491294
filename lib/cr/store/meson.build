library_sources += files('checked_file.cpp', 'section_index.cpp', 'sections.cpp')
checkpoint_sources += files('catalogue.cpp', 'layout.cpp', 'store.cpp')
store_header_user_sources = files('checksum.cpp', 'manifest_json.cpp')

wide_checksum = static_library(
  'wide_checksum',
  'checksum_wide.cpp',
  cpp_args: host_machine.cpu_family() == 'x86_64' ? ['-mavx2'] : [],
  dependencies: xxhash_dep.partial_dependency(compile_args: true, includes: true),
  override_options: ['unity=off'],
)
