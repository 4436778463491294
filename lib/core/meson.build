library_sources += files(
  'buffer.cpp',
  'error.cpp',
  'log.cpp',
  'name.cpp',
  'participant.cpp',
  'settings.cpp',
  'text.cpp',
  'text_form.cpp',
  'unpack.cpp',
)
