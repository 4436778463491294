simulate = executable(
  'simulate',
  'launcher.cpp',
  'main.cpp',
  'messenger.cpp', 'rank.cpp',
  'script.cpp',
  'stage.cpp',
  'trial.cpp',
  include_directories: '..',
  dependencies: simulated_world_dep,
  override_options: ['unity=off'],
)

# About a minute's worth when optimised.
seeds = get_option('optimization') == '0' ? '20' : '8000'
test('simulation', simulate, args: ['1', seeds], suite: 'simulation', timeout: 600, priority: 1)
