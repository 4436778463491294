library_sources += files(
  'chunk.cpp',
  'client.cpp',
  'record_files.cpp',
  'remote_hub.cpp',
  'renderer.cpp',
  'router.cpp',
  'sinks.cpp',
  'source.cpp',
  'subscription.cpp',
)
