library_sources += files(
  'buffer.cpp',
  'error.cpp',
  'log.cpp',
  'name.cpp',
  'settings.cpp',
  'text.cpp',
  'text_form.cpp',
  'unpack.cpp',
)
