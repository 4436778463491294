library_sources += files(
  'client.cpp',
  'remote_hub.cpp',
  'renderer.cpp',
  'router.cpp',
  'sinks.cpp',
  'source.cpp',
)
