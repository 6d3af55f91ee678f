add_executable(oculax
  archive/cohort_run.cc archive/dicom_folder.cc archive/sweeps.cc batch/children_batch.cc
  batch/children_run.cc batch/estimate_printer.cc batch/photo_files.cc batch/photo_list.cc
  batch/photo_search.cc batch/resumable_output.cc commands/backfill.cc commands/bench.cc
  commands/calibrate.cc commands/child.cc commands/cohort.cc commands/elongation.cc
  commands/ledger.cc commands/load.cc commands/model.cc commands/predict.cc commands/risk.cc
  commands/serve.cc commands/spool.cc commands/train_fundus.cc commands/train_screen.cc
  commands/train_starter.cc commands/train_tabular.cc commands/validate.cc load/load_driver.cc
  load/recorded_answers.cc main.cc options/archive_options.cc options/cli11.cc options/connection.cc
  options/dicom_options.cc options/entry_options.cc options/options.cc options/settings.cc
  output/outputs.cc output/progress.cc output/tally.cc output/text_table.cc study.cc
  tabular_check.cc)
target_compile_definitions(oculax PRIVATE CLI11_COMPILE)
target_link_libraries(oculax PRIVATE
  oculax_server oculax_training CLI11::CLI11 indicators::indicators tomlplusplus::tomlplusplus)
