library_sources += files(
  'chunk.cpp',
  'client.cpp',
  'remote_hub.cpp',
  'renderer.cpp',
  'router.cpp',
  'sinks.cpp',
  'source.cpp',
  'subscription.cpp',
)
