# Fits rpart's method="exp" to a table of the survival package, and writes its complete rows as CSV. Each has
# its leaf's number, the exposure that rpart gave it, and the Nelson-Aalen hazard at its time.
# The arguments are the table, its time, the expression for an event, the depth and then the features.
library(rpart)
library(survival)
arguments <- commandArgs(TRUE)
table <- get(arguments[1])
rows <- table[arguments[-(1:4)]]
rows$time <- table[[arguments[2]]]
rows$event <- eval(parse(text = arguments[3]), table)
rows <- rows[complete.cases(rows) & rows$time > 0, ]
fit <- rpart(Surv(time, event) ~ ., rows, method = "exp", cp = -1, xval = 0, maxdepth = as.integer(arguments[4]))
curve <- survfit(Surv(time, event) ~ 1, rows, ctype = 1)
rows$leaf <- as.integer(rownames(fit$frame))[fit$where]
rows$theirs <- fit$y[, 1]
rows$nelson_aalen <- curve$cumhaz[match(rows$time, curve$time)]
write.csv(rows, row.names = FALSE)
