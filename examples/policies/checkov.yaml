# Needs Checkov on the PATH of each worker. Without it, no plan passes, so this is switched off: take out `disabled`.
kind: Check
name: checkov
disabled: true
command: [checkov, --skip-download, --file, "{plan}", --output, sarif, --output-file-path, "{out}"]
env:
  CKV_SKIP_PACKAGE_UPDATE_CHECK: "true"
  CKV_PARSE_ERROR_FAIL: "true"            # a plan that Checkov can't read does not pass
action: deny
