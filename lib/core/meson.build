library_sources += files(
  'buffer.cpp',
  'error.cpp',
  'log.cpp',
  'name.cpp',
  'participant.cpp',
  'setting.cpp',
  'settings.cpp',
  'shared_bytes.cpp',
  'text.cpp',
  'text_form.cpp',
  'unpack.cpp',
)
