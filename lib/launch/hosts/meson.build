library_sources += files(
  'allocation.cpp',
  'host_names.cpp',
  'host_tally.cpp',
  'hostfile.cpp',
  'mapping.cpp',
)
