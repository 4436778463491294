sideband_command = executable(
  'sideband',
  'checkpoint.cpp',
  'completion.cpp',
  'doctor.cpp',
  'doctor_limits.cpp',
  'inspect.cpp',
  'job_file.cpp',
  'json.cpp',
  'main.cpp',
  'manual.cpp',
  'mpiexec.cpp',
  'options.cpp',
  'options_checkpoint.cpp',
  'options_run.cpp',
  'options_tools.cpp',
  'plan.cpp',
  'registry.cpp',
  'restart.cpp',
  'retries.cpp',
  'run.cpp',
  'run_signals.cpp',
  'run_streams.cpp',
  'snapshots.cpp',
  'start_up.cpp',
  dependencies: [sideband_static_dep, json_dep, dependency('CLI11', include_type: 'system')],
  cpp_args: [lean_compile_args, '-DSIDEBAND_VERSION="@0@"'.format(meson.project_version())],
  link_args: lean_link_args,
  install: true,
)
meson.override_find_program('sideband', sideband_command)

# The command knows by its name when to read its words as mpiexec does.
mpiexec_command = custom_target(
  output: 'sideband-mpiexec',
  command: [find_program('ln'), '-sf', 'sideband', '@OUTPUT@'],
  depends: sideband_command,
  build_by_default: true,
)
install_symlink('sideband-mpiexec', pointing_to: 'sideband', install_dir: get_option('bindir'))
