# This folder exists so that the header is found as <sodium/version.h>.
upstream = '../src/libsodium/include/sodium'
configure_file(input: upstream / 'version.h.in', output: 'version.h', configuration: {
  'VERSION': meson.project_version(),
  'SODIUM_LIBRARY_VERSION_MAJOR': 10,
  'SODIUM_LIBRARY_VERSION_MINOR': 3,
  'SODIUM_LIBRARY_MINIMAL_DEF': '',
})

# version.h expects this one beside it.
configure_file(input: upstream / 'export.h', output: 'export.h', copy: true)
