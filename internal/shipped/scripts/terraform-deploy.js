function evaluateTemplate() {
  return "apply";
}
