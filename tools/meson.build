sideband_command = executable(
  'sideband',
  'inspect.cpp',
  'json.cpp',
  'main.cpp',
  'options.cpp',
  'registry.cpp',
  'run.cpp',
  dependencies: [sideband_dep, json_dep, dependency('CLI11', include_type: 'system')],
  cpp_args: [lean_compile_args, '-DSIDEBAND_VERSION="@0@"'.format(meson.project_version())],
  link_args: lean_link_args,
  install: true,
)
