function evaluateTemplate() {
  return "destroy";
}
