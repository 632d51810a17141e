#pragma once

#include "injection/classifier.h"

// The classifier in data/classifier, which is a part of the program.
namespace ecluse::injection {

inference::ModelFiles built_in_files();
// It loads on the first call, once for the process.
Result<std::shared_ptr<const Classifier>> built_in_classifier();

}  // namespace ecluse::injection
